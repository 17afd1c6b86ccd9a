"""What only the models and the runs of earlier releases need. It is frozen.

Only `saving` imports it. `config.EARLIER_SETTINGS` gives old files the names of the old behaviour.
"""
