"""The name of every setting, with the hint that an error gives about it."""

SETTINGS = {
    "SLIPMARK_HOME": "a folder for the ledger",
    "SLACK_BOT_TOKEN": "the xoxb- token at api.slack.com/apps, under OAuth & Permissions",
    "SLACK_APP_TOKEN": (
        "an xapp- token with connections:write, from api.slack.com/apps, under Basic Information, "
        "App-Level Tokens"
    ),
    "SLACK_API_URL": "the Web API's base, like https://slack-gov.com/api/",
    "SLIPMARK_HOST": "an address of this machine, like 127.0.0.1 or 0.0.0.0",
    "SLIPMARK_PORT": "a port from 0 to 65535",
    "SLIPMARK_PUBLIC_URL": "this server's address as others reach it, like https://bot.example",
    "SLIPMARK_ALLOWED_HOSTS": "host names with commas between, like bot.example,slipmark",
    "SLIPMARK_URL": "your team's server, like https://bot.example; `/slipmark connect` shows it",
    "SLIPMARK_TOKEN": (
        "a token from `/slipmark connect` in Slack, or from `slipmark token create` on the server"
    ),
    "SLIPMARK_CLOUD_URL": "where `upload` sends runs, if not to SLIPMARK_URL",
    "SLIPMARK_OIDC_ISSUER": "your GitHub's issuer, like https://github.example/_services/token",
    "SLIPMARK_GITHUB_APP_ID": "the App ID or Client ID on your GitHub App's settings page",
    "SLIPMARK_GITHUB_APP_KEY": "the path or the text of the .pem file from that App's Private keys",
    "SLIPMARK_GITHUB_TOKEN": "a GitHub token that reads code and pull requests, and sets statuses",
    "SLIPMARK_GITHUB_API_URL": "your GitHub's API, like https://github.example/api/v3",
    "SLIPMARK_POLL_SECONDS": "a whole number from 1 to 3600",
    "SLIPMARK_REVIEW_CHANNEL": "a channel's id or name, like C0123ABCD or #decisions",
    "SLIPMARK_WITNESS_CHANNEL": "a channel's id or name, like C0123ABCD or #audit, or none",
    "SLIPMARK_REKOR_URL": "a Rekor v2 log's address, from Sigstore's signing configuration",
    "SLIPMARK_REKOR_KEY": "that log's Ed25519 key in base64, from Sigstore's trusted root",
    "SLIPMARK_APPROVE_EMOJI": "emoji names with commas between, like white_check_mark,done",
    "SLIPMARK_REJECT_EMOJI": "emoji names with commas between, like x,nope",
    "SLIPMARK_EMBEDDING_MODEL": "a Hugging Face name, a folder, or none",
    "SLIPMARK_LLM_MODEL": "a model's name as its server lists it",
    "SLIPMARK_LLM_DAILY_CALLS": "a whole number from 1 to 1000000",
    "SLIPMARK_LLM_SECONDS": "a whole number from 1 to 120",
    "SLIPMARK_LLM_EFFORT": "none, minimal, low, medium, high, xhigh or max",
    "OPENAI_API_KEY": "a key from the model's provider, or set OPENAI_BASE_URL to a keyless server",
    "OPENAI_BASE_URL": "the model server's address, like http://localhost:11434/v1",
}
