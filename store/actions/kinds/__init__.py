"""A module for each kind of action. `upload` and `folder` hold what several kinds share."""
