"""The rules' versions, and the ads' names and images."""
