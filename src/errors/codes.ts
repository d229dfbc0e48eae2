/** Who can mend it: whoever made the request, whoever wrote the config, or whoever runs the systems around it. */
export type ErrorClass = 'business' | 'configuration' | 'environment';

/** Every code, with its class and the usual way to mend it. */
export const errorCodes = {
  // Setting up
  invalid_definition: ['configuration', 'Correct the definition that the message names.'],
  invalid_policy: ['configuration', 'Correct the policy file, then run "belay check".'],
  invalid_config: ['configuration', 'Make the config file export defineConfig({ flows, policy }) as its default.'],
  invalid_usage: ['configuration', 'Run the command with --help.'],
  server_not_found: ['environment', 'Install the server, or point DATABASE_URL or TEMPORAL_ADDRESS at one.'],
  server_failed: ['environment', "Read the server's log in the data directory."],
  embedding_mismatch: [
    'configuration',
    'Use the embedding model that the memory was stored with, or give the memory a new name.',
  ],
  invalid_file: ['configuration', 'Correct the line that the message names.'],
  data_dir_in_use: ['configuration', 'Stop the other process, or pass another --data-dir.'],
  schema_too_new: ['configuration', 'Run the version of Belay that migrated the database, or a later one.'],

  // Requests
  unauthenticated: ['configuration', 'Send "Authorization: Bearer <token>". "belay token create" makes a token.'],
  forbidden: ['business', 'Use a token that holds the role or the permission.'],
  not_found: ['business', 'Check the id or the path.'],
  malformed_request: ['business', 'Send a JSON object, encoded as UTF-8.'],
  invalid_request: ['business', 'Correct the field that the message names.'],
  invalid_input: ['business', 'Correct the field that the message names.'],
  unknown_flow: ['business', 'Name one of the flows in the config.'],
  too_large: ['business', 'Send less: keep large data in your own store and pass a reference to it.'],
  id_conflict: ['business', 'Use a new id, or send the first body again.'],
  run_closed: ['business', 'Retry the run if it has failed, or else start a new one.'],
  not_retryable: ['business', 'Read why in the message. Only a failed run goes on, and only where that is safe.'],
  drill_ended: ['business', 'Start a new drill, with a longer --expires if it ran out of time.'],
  already_decided: ['business', 'Read the review to see the decision that stands.'],
  expired: ['business', 'Start a new run, or give the rule a longer "within".'],
  superseded: ['business', "List the run's open reviews to see whether another has taken its place."],
  claimed: ['business', 'Take another review, or claim it with takeOver.'],
  invalid_decision: ['business', 'Correct the decision and send it again. The review is still open.'],
  not_undoable: ['business', 'Take the write back in the system that holds it.'],
  undo_window_closed: ['business', 'Take the write back in the system that holds it.'],

  // Models
  model_unavailable: ['environment', "Check the provider's status, or give the agent a fallback model."],
  model_rate_limited: ['environment', 'Raise the rate limit at the provider, or give the agent a fallback model.'],
  model_timeout: ['environment', "Raise the agent's limits.modelTimeout, or use a faster model."],
  model_protocol_error: ['environment', 'Check that the base URL is that of a model API.'],
  model_circuit_open: ['environment', "Check the provider's status, or give the agent a fallback model."],
  model_quota_spent: ['configuration', 'Add credit at the provider, or give the agent a fallback model.'],
  model_unauthorized: ['configuration', "Check the provider's API key."],
  model_bad_request: ['configuration', "Check the model's name and settings."],
  model_without_tools: ['configuration', 'Use a model whose chat template has a place for tools.'],
  context_overflow: ['configuration', 'Shorten the input, or use a model with a larger window.'],
  model_refused: ['business', 'Answer the agent, or supply the output yourself.'],
  model_output_cut_off: ['configuration', "Raise the agent's settings.maxOutputTokens."],
  model_output_invalid: ['configuration', "Make the instructions and the tools' descriptions clearer."],

  // Tools and actions
  not_allowed: ['configuration', 'List it under the agent\'s "allow" in the policy.'],
  read_only: ['business', 'Start a run without readOnly to write.'],
  rule_denied: ['business', 'Change the request, or the rule in the policy.'],
  guard_failed: ['business', 'Change the request so that the guard passes.'],
  no_source: ['business', 'Use a number that a person or a result gives, or list the field in needsNoSource.'],
  value_drifted: ['business', 'Use the pinned value, or start a new run with another.'],
  hidden: ['business', 'Start the run for an actor whose role may see it.'],
  refused: ['business', 'Change the request. Nothing was written.'],
  rejected: ['business', "Read the reviewer's reason."],
  cancelled: ['business', 'Start a new run if the work is still wanted.'],
  not_run: ['business', 'Make the call again if it is still needed.'],
  not_recorded: ['configuration', 'Run the command with --record. In a recorded case, add the call to its "recorded".'],
  call_failed: ['environment', 'Check the system behind the call.'],
  call_timeout: ['environment', 'Check the system behind the call, or raise its timeout.'],
  result_invalid: ['environment', 'Check the system behind the call, or bring outputSchema up to date.'],
  no_access_token: ['configuration', 'Check the oauth options of the MCP server, or run "belay mcp login".'],
  tool_changed: ['configuration', "Delete the server's lock file if it has one, restart, and review what has changed."],
  throttled: ['environment', "Start fewer runs at once, or raise the throttle's limits or its maxWait."],
  write_blocked: ['environment', 'Settle the earlier write that holds the key or the resource.'],
  outcome_unknown: ['environment', 'Look in the target system, then decide "applied" or "not_applied".'],
  record_restored: [
    'environment',
    'Look in the target system for what was written in the time that was lost, then decide.',
  ],
  state_changed: ['business', 'Compare the two states, then decide.'],
  plan_failed: ['business', "Read the run's actions to see what was undone and what stands, and mend the cause."],

  // Runs
  escalated: ['business', 'Answer the agent, supply the output yourself, or reject.'],
  not_verified: ['business', 'Resolve with a verdict of your own, answer the verifier, or reject.'],
  limit_reached: ['configuration', 'Answer to grant the same budget again, or raise the limit.'],
  budget_spent: ['configuration', "Answer to grant the same budget again, or raise the flow's limits."],
  loop_detected: ['configuration', 'Answer with what the agent should do instead.'],
  definition_gone: ['configuration', 'Deploy the definition again and answer, or resolve by hand.'],
  message_invalid: ['configuration', 'Mend the route or the schema and answer, or resolve by hand.'],
  message_unread: ['business', 'Deal with the message, then resolve.'],
  step_failed: ['environment', 'Mend the step or route that the message names.'],
  step_crashed: ['environment', "Read the worker's log, mend the cause, then answer."],

  unavailable: ['environment', 'Check that the server is up, then send the same request again.'],
  internal_error: ['environment', "Read the worker's or server's log, and report it as a bug."],
} as const satisfies Record<string, readonly [ErrorClass, string]>;

export type ErrorCode = keyof typeof errorCodes;
