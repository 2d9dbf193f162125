"""The state of OAuth sign-in: clients, sign-ins in progress, and the secrets of finished ones.

Only a sign-in's token is in the log. The rest changes hourly or comes from anonymous callers, so
it is kept in tables of its own, and gives no access without that token.
"""
