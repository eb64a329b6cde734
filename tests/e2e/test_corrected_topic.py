"""Repaired and imported events come in on a topic of our own."""


def test_event_with_a_to_status_is_a_status_change_and_any_other_a_creation(live, deal):
    events = [deal.paid(), deal]

    live.topics.send(*(live.topics.message(each, topic=live.topics.corrected) for each in events))
    live.wait_for_facts(*events)

    assert live.row(deal).counters == (1, 0, 100, 100)


def test_repair_of_a_dead_letter_counts_once_even_if_the_producer_repeats_it(live, deal):
    live.feed(deal.but(amount=-100), live.topics.message(deal, topic=live.topics.corrected))
    assert live.row(deal).counters == (1, 0, 100, 0)

    live.feed(deal.but())
    assert live.row(deal).counters == (1, 0, 100, 0)


def test_invalid_repair_is_dead_lettered_and_nothing_is_written_to_the_inputs(live, deal):
    topics = live.topics
    [origin] = topics.send(topics.message(deal.but(amount=-1), topic=topics.corrected))
    ends = topics.ends()

    live.settle()

    assert topics.dead_letter(origin).note("topic") == topics.corrected
    assert topics.ends() == ends
