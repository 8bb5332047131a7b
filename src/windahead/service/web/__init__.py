"""The service over HTTP: the guard, the routes and the control room. Start at `app.py`."""
