"""From the recorded artifacts to a verdict, and the name of the mistake."""
