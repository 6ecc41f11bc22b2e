"""XFMNet: stepwise fusion of station series and rain imagery."""
