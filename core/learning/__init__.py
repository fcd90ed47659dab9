"""Learning from clicks: the model that Agent D1 trains and Agent M applies."""
