"""Every setting: its name, what it does, what a valid value is, and its default."""

from typing import NamedTuple


class Setting(NamedTuple):
    """`expected` completes an error's "set it to ...". The manual's reference shows the others."""

    description: str
    expected: str
    default: str = ""


SETTINGS = {
    "SLIPMARK_HOME": Setting(
        "The data folder, which contains `ledger.db`, `.env` and `slipmark.toml`.",
        "a folder for the ledger",
        "`~/.local/share/slipmark` on Linux, `~/Library/Application Support/slipmark` on macOS, "
        r"`%LOCALAPPDATA%\slipmark` on Windows",
    ),
    "SLACK_BOT_TOKEN": Setting(
        "The Slack app's bot token (`xoxb-`). `slipmark setup` saves it.",
        "the xoxb- token at api.slack.com/apps, under OAuth & Permissions",
    ),
    "SLACK_APP_TOKEN": Setting(
        "The Slack app's app-level token (`xapp-`). `slipmark setup` saves it.",
        "an xapp- token with connections:write, from api.slack.com/apps, under Basic Information, "
        "App-Level Tokens",
    ),
    "SLACK_API_URL": Setting(
        "The address of Slack's Web API. Change it for GovSlack.",
        "the Web API's address, like https://slack-gov.com/api/",
        "`https://slack.com/api/`",
    ),
    "SLIPMARK_HOST": Setting(
        "The address that `serve` listens on.",
        "an address of this machine, like 127.0.0.1 or 0.0.0.0",
        "`127.0.0.1`",
    ),
    "SLIPMARK_PORT": Setting(
        "The port that `serve` listens on. 0 picks a free one.", "a port from 0 to 65535", "`8787`"
    ),
    "SLIPMARK_PUBLIC_URL": Setting(
        "The address at which others reach this server. Links and sign-in use it.",
        "this server's address as others reach it, like https://bot.example",
        "the address that `serve` listens on",
    ),
    "SLIPMARK_ALLOWED_HOSTS": Setting(
        "More host names that the server accepts, separated by commas.",
        "host names separated by commas, like bot.example,slipmark",
    ),
    "SLIPMARK_URL": Setting(
        "Your team's server, for the command line, `slipmark mcp` and the Python API.",
        "your team's server, like https://bot.example; `/slipmark connect` shows it",
        "none, so the local ledger is used",
    ),
    "SLIPMARK_TOKEN": Setting(
        "The token for that server, from `/slipmark connect` or `slipmark token create`.",
        "a token from `/slipmark connect` in Slack, or from `slipmark token create` on the server",
    ),
    "SLIPMARK_CLOUD_URL": Setting(
        "The server that `slipmark upload` sends runs to.",
        "where `upload` sends runs, if not to SLIPMARK_URL",
        "`SLIPMARK_URL`",
    ),
    "SLIPMARK_OIDC_ISSUER": Setting(
        "The issuer of the OIDC tokens that may upload runs. Set it for GitHub Enterprise Server.",
        "your GitHub's issuer, like https://github.example/_services/token",
        "that of github.com",
    ),
    "SLIPMARK_GITHUB_APP_ID": Setting(
        "The App ID or Client ID of your GitHub App.",
        "the App ID or Client ID on your GitHub App's settings page",
    ),
    "SLIPMARK_GITHUB_APP_KEY": Setting(
        "That App's private key: the PEM text, or its file's path relative to the data folder.",
        "the path or the text of the .pem file from that App's Private keys",
    ),
    "SLIPMARK_GITHUB_TOKEN": Setting(
        "A GitHub token that `serve` uses if no App is set.",
        "a GitHub token that reads code and pull requests, and sets statuses",
    ),
    "SLIPMARK_GITHUB_API_URL": Setting(
        "The address of GitHub's API. Change it for GitHub Enterprise.",
        "your GitHub's API, like https://github.example/api/v3",
        "`https://api.github.com`",
    ),
    "SLIPMARK_POLL_SECONDS": Setting(
        "How often `serve` checks each repository for changes, in seconds.",
        "a whole number from 1 to 3600",
        "`30`",
    ),
    "SLIPMARK_REVIEW_CHANNEL": Setting(
        "The channel, by name or id, for agents' proposals and requests and for pull requests.",
        "a channel's id or name, like C0123ABCD or #decisions",
    ),
    "SLIPMARK_WITNESS_CHANNEL": Setting(
        "The channel where the ledger's daily checkpoint is posted. `none` turns that off.",
        "a channel's id or name, like C0123ABCD or #audit, or none",
        "the review channel",
    ),
    "SLIPMARK_REKOR_URL": Setting(
        "A Rekor v2 log that receives the daily checkpoint. Its entries are public and permanent.",
        "a Rekor v2 log's address, from Sigstore's signing configuration",
    ),
    "SLIPMARK_REKOR_KEY": Setting(
        "That log's Ed25519 public key in base64 DER, used to check its replies.",
        "that log's Ed25519 key in base64, from Sigstore's trusted root",
    ),
    "SLIPMARK_APPROVE_EMOJI": Setting(
        "The reactions that approve a proposal, separated by commas.",
        "emoji names separated by commas, like white_check_mark,done",
        "`white_check_mark`",
    ),
    "SLIPMARK_REJECT_EMOJI": Setting(
        "The reactions that dismiss a proposal, separated by commas.",
        "emoji names separated by commas, like x,nope",
        "`x`",
    ),
    "SLIPMARK_EMBEDDING_MODEL": Setting(
        "The local search model: a Hugging Face name, an ONNX model's folder, or `none` to match "
        "on words only.",
        "a Hugging Face name, a folder, or none",
        "`Xenova/all-MiniLM-L6-v2`",
    ),
    "SLIPMARK_LLM_MODEL": Setting(
        "The name of a hosted language model. Chat text is sent to one only if this is set.",
        "a model's name as its server lists it",
    ),
    "SLIPMARK_LLM_DAILY_CALLS": Setting(
        "The maximum number of calls to the hosted model in a day (UTC), across all processes.",
        "a whole number from 1 to 1000000",
        "`2000`",
    ),
    "SLIPMARK_LLM_SECONDS": Setting(
        "How many seconds to wait for the hosted model before answering locally.",
        "a whole number from 1 to 120",
        "`8`",
    ),
    "SLIPMARK_LLM_EFFORT": Setting(
        "The hosted model's reasoning effort: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` "
        "or `max`.",
        "none, minimal, low, medium, high, xhigh or max",
        "the model's own",
    ),
    "OPENAI_API_KEY": Setting(
        "The API key for the hosted model. A local server requires none.",
        "a key from the model's provider, or set OPENAI_BASE_URL to a keyless server",
    ),
    "OPENAI_BASE_URL": Setting(
        "The address of the hosted model's OpenAI-compatible server.",
        "the model server's address, like http://localhost:11434/v1",
        "`https://api.openai.com/v1`",
    ),
}
