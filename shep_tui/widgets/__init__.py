"""The parts that the composer, the Outbox, Activity and set-up are made of."""
