"""The costs, or losses: layers that give each row one number to minimise."""
