"""`nodevitals check`: the agent's sources and rules, for a few seconds and with no sinks."""
