- name: A
  events: &e
    on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: m}]}}]
    on_turn_complete: [{type: move_to_next}]
- name: B
  position: 1
  events: {} # none
  prompt: |
    Look.
- {name: C, position: 2, <<: {events: *e}}
