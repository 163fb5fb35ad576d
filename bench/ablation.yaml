# `default` with one part taken out at a time. `voice` is its uncalibrated voice score, which the others start from.
front_ends:
  lfcc-plain:
    {type: cepstra, scale: linear, low_hz: 50, high_hz: 3950, filters: 24, cepstra: 16, equalise: true,
     log_power: false, band_floor_db: -25}
verifiers:
  no-channels: {type: supervector, channels: 0}
  no-emphasis: {type: supervector, emphasis: 0, dimensions: 96}
  no-words: {type: supervector, word_sounds: 0}
  short-context: {type: supervector, context: 3, trajectories: 3}
  one-gaussian: {type: supervector, gaussians: 1}
  no-cohort: {type: supervector, cohort: 0}
systems:
  voice: {like: default, calibrated: false}
  no-simulated-copies: {like: voice, parts: {main: {simulated: false}}}
  no-channel-directions: {like: voice, parts: {main: {verifier: no-channels}}}
  no-repeatability: {like: voice, parts: {main: {verifier: no-emphasis}}}
  no-word-sounds: {like: voice, parts: {main: {verifier: no-words}}}
  no-long-context: {like: voice, parts: {main: {verifier: short-context}}}
  no-mixtures: {like: voice, parts: {main: {verifier: one-gaussian}}}
  no-noise-subtraction: {like: voice, parts: {main: {front_end: lfcc-plain}}}
  no-band-contrast: {like: voice, parts: {main: {compensation: cms}}}
  no-s-norm: {like: voice, parts: {main: {verifier: no-cohort}}}
