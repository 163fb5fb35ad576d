# Simulated telephones, for the demo, the simulated corpora and steps/simulate_phone.sh.
#   response_db       handset gains at even steps from 0 Hz to 4 kHz, joined smoothly
#   impulse_response  an audio file, applied as well as or instead of response_db
#   band              line edges in Hz (default [300, 3400]; null for none)
#   carbon            carbon-microphone distortion, 0 (default) to 1
#   codec             ulaw (default), alaw, gsm or none
#   noise, snr_db     white, pink, brown or an audio file, at this level under the active speech
#   level_db          the line's gain (default 0); wander_db: its deviation within an utterance
#   line_noise, line_snr_db   as noise, but added after the handset and the line's gain
# The four responses have a standard deviation of about 8 dB across the band. They were fixed before any
# error rate was measured, and training never draws them: changing one changes the published protocols.
phones:
  bright:
    response_db: [-14, -12, -8, -2, 4, 9, 12, 12, 8]
  dull:
    response_db: [10, 12, 9, 3, -3, -8, -11, -13, -14]
    codec: alaw
  nasal:
    response_db: [-14, -11, 2, 12, 10, -2, -10, -9, -6]
    carbon: 0.3
  hollow:
    response_db: [6, 11, -1, -12, -10, 2, 11, 5, -4]
    codec: gsm
