"""The CNORM protocol on DSPSpeech's speakers, through simulated phones.

One take of the six words makes two prompts of three. Takes 1-8 enrol, shared out among the phones. Each of takes
9-20 makes two test calls, through different phones and in word orders that no enrolment has.
"""

from dspspeech_words import CREDIT, NOTES, TAKES, DspOptions, condition_notes, on_line, read_words, scaled_phones

from tdsv.corpus.api import LINE, Corpus, Request, calls_of_several, cnorm_protocol, in_noise, through

ENROLMENT_TAKES, TEST_TAKES = TAKES[:8], TAKES[8:]


def prepare(request: Request, kind: type[DspOptions] = DspOptions) -> Corpus:
    options = request.parse(kind)
    takes, training, evaluated = read_words(request, options)
    phones, names = scaled_phones(request, options), options.phones
    notes = [*NOTES, "Each test take is used in two calls, through different phones.", *condition_notes(options)]
    corpus = Corpus(CREDIT, protocol="cnorm", prompted=True, phones=phones | {"line": LINE}, notes=notes)
    for speaker in training:
        for take in TAKES:
            said = takes.prompted(speaker, take, takes.prompts(f"{speaker} {take}"), f"t{take:02}", "train")
            corpus.train += [through(each, "line", on_line(LINE, options, f"{speaker} train")) for each in said]
    enrolment_prompts = {take: takes.prompts(f"enroll {take}") for take in ENROLMENT_TAKES}
    enrolled = {prompt for prompts in enrolment_prompts.values() for prompt in prompts}
    for turn, speaker in enumerate(evaluated):
        for take, prompts in enrolment_prompts.items():
            name = names[take % len(names)]
            said = takes.prompted(speaker, take, prompts, f"enroll{take}", f"enroll-{name}")
            corpus.enroll += [through(each, name, on_line(phones[name], options, f"{speaker} {name}")) for each in said]
        for number, take in enumerate([*TEST_TAKES, *TEST_TAKES]):
            call = f"call{number + 1:02}"
            name = names[(take + number // len(TEST_TAKES) * (len(names) // 2)) % len(names)]
            phone = in_noise(phones[name], options.noises, options.snr_db, turn + number)
            said = takes.prompted(speaker, take, takes.prompts(f"{speaker} {call}", enrolled), call, call)
            corpus.test += [through(each, name, on_line(phone, options, f"{speaker} {call}")) for each in said]
    corpus.test_calls = calls_of_several(corpus.test)
    cnorm_protocol(corpus)
    return corpus
