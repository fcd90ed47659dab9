"""The rules' versions, the campaigns' pauses, and the ads' names and images."""
