"""What stands between a model call and a bill: prices, caps, pace, pauses and quota gauges."""
