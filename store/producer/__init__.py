"""The role that stages, undoes and retries. It never takes the sync lock or touches a server."""
