# `slipmark setup` prints a link that creates your Slack app from this file. To do it by hand, paste it at
# https://api.slack.com/apps > Create New App > From a manifest.
display_information:
  name: Slipmark
  description: Records your team's decisions, so that people and AI agents follow the current ones
  background_color: "#1f3a34"
features:
  bot_user:
    display_name: Slipmark
    always_online: false
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /slipmark
      description: Ask what is binding, or record a decision
      usage_hint: TOPIC | decide TEXT | list | history D-12 | connect | help
      should_escape: true
  shortcuts:
    - name: Record as decision
      type: message
      callback_id: record_decision
      description: Propose this message as a decision
  # For Slack's agent view, uncomment the lines marked "agent view". Guests then cannot use the app.
  # agent_view:  # agent view
  #   agent_description: Ask what your team decided, and whether it is still binding.  # agent view
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      # - assistant:write  # agent view
      - channels:history
      - channels:read
      - chat:write
      - commands
      - groups:history
      - groups:read
      - im:history
      - mpim:read
      - reactions:read
      - usergroups:read
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - app_uninstalled
      - channel_deleted
      - channel_id_changed
      - channel_left
      - channel_shared
      - channel_unshared
      - group_deleted
      - group_left
      - member_joined_channel
      - member_left_channel
      - message.channels
      - message.groups
      - message.im
      - reaction_added
      - reaction_removed
      - tokens_revoked
      - user_change
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
