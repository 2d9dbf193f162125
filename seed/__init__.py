"""A fictional company, its story, and a local Slack to play it in."""
