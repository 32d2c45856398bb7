"""What the `Apply` stage does to each batch."""
