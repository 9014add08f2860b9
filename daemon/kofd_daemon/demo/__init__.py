"""`kofd demo`: two learners predict the wind at a turbine, from a few of the masts around it."""
