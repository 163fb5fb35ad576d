# Front ends, by the names that SI models and systems use. docs/methods.md lists every type's settings.
front_ends:
  lpcc: {type: lpc-cepstra}       # Li: 12 cepstra of order 10 and their deltas, 30 ms every 10 ms
  powers: {type: filter-powers}   # Huang and Rao: 14 mel filters, 32 ms every 20 ms
  mfcc: {type: cepstra, scale: mel, filters: 24, cepstra: 16, equalise: true, noise_subtraction: 1.5, band_floor_db: -30}
  lfcc:
    {type: cepstra, scale: linear, low_hz: 50, high_hz: 3950, filters: 24, cepstra: 16, equalise: true,
     log_power: false, noise_subtraction: 1.0, least_gain: 0.25, band_floor_db: -25}
  mfcc28:
    {type: cepstra, scale: mel, low_hz: 80, high_hz: 3950, filters: 32, cepstra: 28, window_ms: 32, equalise: true,
     log_power: false, band_floor_db: -40}
  mfcc20: {type: cepstra, scale: mel, filters: 24, cepstra: 20}
  fbank: {type: wespeaker-fbank}  # for the onnx verifier
  whisper:                        # downloads 290 MB when a system first uses it
    {type: whisper-components, layers: [1, 2, 3], weights: openai/whisper-base,
     sha256: 07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b}
