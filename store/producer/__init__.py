"""The role that stages, undoes and retries. It never takes the owner lock or touches a server."""
