# The words of reference.md that the code does not hold. `make reference` writes the page, and
# stops where the names here are not those in the code.
exit codes:
  0: All is well.
  1: A warning. `make run` and the DVC stages still succeed.
  2: A critical finding, or a gate that was not passed.
  3: It could not run. Finished calls are kept.

statuses:
  ok: An answer.
  refused: The model declined, in prose or by the API's own field.
  content_filter: The provider's filter blocked it.
  error: The call failed after its retries, or the judge could not rule.
  timeout: No whole reply came in time.
  invalid_output: Empty, malformed, cut off, only thinking, or unparsable.

keys:
  arms: The arms by name, each with only the keys that differ from the study's. The first is the baseline.
  grid: "In place of `arms`: makes an arm for every combination of its lists."
  checkpoints: "In place of `arms`: makes an arm for each checkpoint in a folder or list."
  replicates: "Versions that all arms share, as `{prompt: [a, b, c]}`, or an arm's own, as a list. See [Replicates](replicates.md)."
  extract_match: By default `last`, or `first` for a model that keeps writing after its answer.

items:
  model: The id, revision or file. It covers `route`, `extra_body`, `options` and the weights' properties.
  route: The provider and address. It covers `template` and `options`.
  quantisation, template, tokenizer: The weights' properties. Between checkpoints each must be named.
  extra_body, options, tool_format: That key of the model. `options` stands for all of an application's settings.
  prompt, system: That template's content.
  shots: The drawn examples. `shots.k` and `shots.seed` cover just that key.
  strategy: The strategy and its options, except tools and caps.
  tools, max_steps, max_total_tokens, tool_timeout_s: An agent's tools and caps.
  decoding: Every decoding key. `decoding.KEY` covers just one.

controls:
  reference: The reference itself, unless you declare a reply to accept.
  empty: An empty reply. The only kind that needs no reference.
  other_answer: Another sample's reference.
  prompt_echoed: The prompt.
  digit_changed: The reference with one digit changed.
  row_dropped, row_repeated, rows_swapped: The reference table, with its rows changed that way.
  value_exchanged: A table with one cell given another value from its column.
  call_changed: For `tool_call`, the reference's calls with other arguments, or a call where none was asked for.
  check: For `checks`, a few replies for each kind of check, which must fail one of them.
  criterion: For a rubric, a few replies for each criterion, which must fail one of them. The judge's model may write the last.
  padded: For a model that grades one reply, the same reply with filler added, which must score no higher.

findings:
  input_mismatch: A row's `input_sha256` differs from the manifest's.
  undeclared_difference: Arms differ in something that is not [declared](#declaring-a-difference).
  params_vary_within_arm: An arm's rows hold several sets of parameters, beyond a seed for each repeat.
  served_model_changed: An arm's rows name several served models or digests.
  judge_failed_control: The judge got a control wrong, or none shows that it can give a low score.
  judge_changed: A model judge's served model or digest differs between rows.
  prompt_truncated: The server reports under one token per 12 characters of a long prompt, or the same count for all the longest prompts.
  tools_not_delivered: The server reports no more input tokens for a request with its tools than without.
  empty_intersection: No sample was answered by every arm.
  policy_flips_verdict: The full set and the intersection give different verdicts.
  judge_biased: The judge's difference lies outside the interval that people's labels give.
  format_decides_verdict: Under `exact`, a verdict would change if containing the reference counted. A note where a secondary judge is declared.
  length_decides_verdict: Under a pairwise judge, an arm's win does not survive the control for length.
  repeats_differ: An arm's repeats differ by more than chance, so they should be `replicates`.
  templated_samples: The samples look made from a few templates, and no `cluster` groups them.
  arm_at_floor: On 20 or more samples, one arm always gets the worst score and another does not.
  tied_medians: The scores take too few values for a median.
  low_intersection: The intersection holds under 80% of the samples.
  uneven_failures: One arm fails at least 5 points more often than another (p < 0.001).
  thinking_ate_budget: A reply reached the token limit while thinking.
  truncated_outputs: Over 5% of an arm's rows reached the token limit.
  hidden_prompt_tokens: Two routes to one model report input token counts that differ by a median of over 4, for the same messages.
  route_differs: Two routes to one model differ in the served name, in thinking, or by a quarter in output length (p < 0.001).
  arms_not_concurrent: Hosted arms were called over 7 days apart.
  hardware_differs: Arms ran on different CPUs, GPUs or versions of the embedded engine.
  mixed_access: An arm goes through a relay, so its score may not be the model's own.
  identical_arms: Two arms sent the same requests to the same model, or all their long outputs are the same.
  duplicate_samples: Several samples have one input.
  leakage: A prompt's examples or `samples.training_data` hold a sample's input.
  holdout_used_up: This run took inputs that an earlier one [held out](tries.md#the-held-out-part), and so used that part up.
  questions_differ: In `compare`, two arms hold different questions under one id, in a column of any name.
  unknown_ids: Rows have ids outside the manifest, and are left out.
  conflicting_rows: One id and repeat has `ok` rows that disagree. The last is used.
  protocol_amended: A [rule changed](method.md#amendments) after a report existed.
  judge_same_family: A model judge has the `family` of some arms but not all.
  judge_position_bias: A pairwise judge's preference moves 10 points or more with the order shown (p < 0.01).
  judge_unsteady: Shown 40 replies of each arm twice, the judge changed a score. A model judge is not tested so.
  judge_overruled: In `evenhand review`, you disagreed with the judge.
  floor_or_ceiling: All arms' means lie within 2% of one end of the judge's range.
  params_missing: Rows hold no `params` or no `input_sha256`, so those could not be checked.
  single_draw: An arm samples at random, with one repeat.
  underpowered: A verdict is inconclusive. The finding gives the difference that this many samples could detect.
