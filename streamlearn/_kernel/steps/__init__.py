"""The steps. Each makes terms of an event's terms, before the head sees them."""
