"""Block Kit for cards, answers, App Home and modals. Nothing here calls Slack."""
