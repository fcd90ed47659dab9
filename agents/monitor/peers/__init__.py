"""All that differs when several instances of M serve, on one machine or more. The way in is `deploy`."""
