# `default` with one piece taken out at a time: `voice` is uncalibrated, and `supervector` is that part alone.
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
  templates: {like: voice, parts: {main: null}}
  supervector: {like: voice, parts: {linear: null, mel: null}}
  no-simulated-copies: {like: supervector, parts: {main: {simulated: false}}}
  no-channel-directions: {like: supervector, parts: {main: {verifier: no-channels}}}
  no-repeatability: {like: supervector, parts: {main: {verifier: no-emphasis}}}
  no-word-sounds: {like: supervector, parts: {main: {verifier: no-words}}}
  no-long-context: {like: supervector, parts: {main: {verifier: short-context}}}
  no-mixtures: {like: supervector, parts: {main: {verifier: one-gaussian}}}
  no-noise-subtraction: {like: supervector, parts: {main: {front_end: lfcc-plain}}}
  no-band-contrast: {like: supervector, parts: {main: {compensation: cms}}}
  no-s-norm: {like: supervector, parts: {main: {verifier: no-cohort}}}
