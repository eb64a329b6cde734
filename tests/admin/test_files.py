"""The export and lists of ids, as people and spreadsheets save them."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dataflow.admin.backfill.id_lists import read_ids
from dataflow.admin.backfill.importing import read_any
from dataflow.domain import values
from dataflow.domain.contract import Contract
from dataflow.errors import Fatal
from tests.support.events import AGENT, TENANT, created

ONE, TWO = "acc00000-0000-4000-8000-000000000001", "acc00000-0000-4000-8000-000000000002"
HEADER = (
    "accrual_id,agent_user_id,tenant_id,amount,currency_id,deal_completed_at,status,cancel_reason"
)
LINE = f"{ONE},{AGENT},{TENANT},1500.50,RUB,2026-03-01 12:00:00+03,Paid,"
OTHER_LINE = LINE.replace(ONE, TWO)
PLAIN = f"{HEADER}\n{LINE}\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file.csv").write_bytes(text.encode(encoding))
        return tmp_path / "file.csv"

    return save


def read(path, decimal_mark=None):
    return list(read_any(path, Contract(), decimal_mark))


def with_amount(amount, delimiter=";"):
    return PLAIN.replace(",", delimiter).replace("1500.50", f'"{amount}"')


def with_columns(status="Paid", **columns):
    line = LINE.replace("Paid", status)
    return f"{HEADER},{','.join(columns)}\n{line},{','.join(columns.values())}\n"


def test_zero_in_an_optional_amount_states_no_payment_or_cancellation(saved):
    [line] = read(saved(with_columns("Accrued", paid_amount="0.00", cancelled_amount="0")))
    assert [fact.kind for fact in line.facts] == ["Created"]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"{PLAIN}(1 row)\n",
        f"Timing is on.\n{PLAIN}Time: 2161.004 ms (00:02.161)\n",
        f"{PLAIN}Время: 2,161 мс\n",
        PLAIN.replace("12:00:00+03", "12:00:00.000 +0300"),
        f"[Internal] Accruals\nAgent,{AGENT}\n{PLAIN}",
        f"\ufeff{HEADER}\n\ufeff{PLAIN}",
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        f"Accruals for March,,\n\n{HEADER},,\n,,,\n{LINE},,\n",
        f'note,{HEADER.upper().replace("_", " ")}\n"a,\nb",{LINE}NULL\n',
        "sep=;\n" + with_amount("1\u00a0500,50"),
        with_amount("1.500,50", "\t"),
        with_amount("1,500.50", ","),
    ],
)
def test_export_reads_the_same_however_it_was_saved(saved, text):
    [line] = read(saved(text))

    assert [(fact.accrual_id, fact.kind, fact.amount) for fact in line.facts] == [
        (ONE, "Created", Decimal("1500.50")),
        (ONE, "Paid", Decimal("1500.50")),
    ]
    assert line.facts[0].completed_at == datetime(2026, 3, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("amount", "mark", "value"),
    [
        ("1,234", ",", "1.234"),
        ("1,234", ".", "1234"),
        ("1.234", ",", "1234"),
        ("0,125", None, "0.125"),
    ],
)
def test_decimal_mark_settles_an_amount(saved, amount, mark, value):
    assert read(saved(with_amount(amount)), mark)[0].facts[0].amount == Decimal(value)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (with_amount("1,234", ","), "amount.ambiguous"),
        (with_amount("1.234"), "amount.ambiguous"),
        (with_amount("1.5E+15"), "amount.malformed"),
        (with_amount("-1"), "amount.negative"),
        (with_amount(""), "amount.missing"),
        (PLAIN.replace("+03", ""), "deal_completed_at.no-offset"),
        (PLAIN.replace("Paid", "Payed"), "status.unknown"),
        (PLAIN.replace("Paid,", "Cancelled,2"), "cancel_reason.number"),
        (with_columns(paid_at="02.04.2026"), "paid_at.malformed: give ISO"),
        (with_columns(paid_at="2026-04-02 09:00"), "paid_at.no-offset"),
        (with_columns(paid_at="1970-01-01T00:00Z"), "paid_at.out-of-range"),
        (with_columns(paid_amount="-1"), "paid_amount.negative"),
        (with_columns(paid_amount='"1,234"'), "paid_amount.ambiguous: it has two"),
        (with_columns(cancelled_amount="40"), "status.contradicted"),
        (with_columns("Accrued", was_paid="f", paid_amount="40"), "was_paid.contradicted"),
        (with_amount("1.234 567,5"), "amount.malformed"),
        (PLAIN.replace(",Paid,", ""), "it has 6 cells"),
    ],
)
def test_line_that_would_need_a_guess_is_bad(saved, text, reason):
    [bad] = read(saved(text))
    assert (bad.line, bad.reason[: len(reason)]) == (2, reason)


@pytest.mark.parametrize("amounts", [("25.000", '"1.500,50"'), ('"12,5"', "25.000")])
def test_point_is_not_taken_for_decimal_in_a_file_with_decimal_commas(saved, amounts):
    lines = (LINE.replace("1500.50", amounts[0]), OTHER_LINE.replace("1500.50", amounts[1]))
    path = saved("\n".join([HEADER, *lines]))

    with pytest.raises(Fatal, match=r"two readings.*--decimal-mark"):
        read(path)
    assert 25_000 in [line.facts[0].amount for line in read(path, ",")]


def test_three_decimal_places_are_read_as_psql_writes_them(saved):
    lines = read(saved(PLAIN.replace("1500.50", "25.125") + OTHER_LINE))
    assert [line.facts[0].amount for line in lines] == [Decimal("25.125"), Decimal("1500.50")]


@pytest.mark.parametrize("reader", [read, read_ids])
@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (f'{HEADER}\n{LINE}"ask Ivan\n{OTHER_LINE}\n', "line 2: .* quote left open"),
        (f'{HEADER}\n{LINE}"ask Ivan\n{OTHER_LINE}floor 5"\n', "line 2: .* quote left open"),
        (f'note,{HEADER}\n"a,{LINE}\nb",{OTHER_LINE}\n', "line 2: .* quote left open"),
        (f'{HEADER},"note\n' + f"{LINE}\n" * 2000, "line 1: .* quote left open"),
        (f"{LINE}\n{HEADER}\n{OTHER_LINE}\n", "line 2: there are rows above"),
    ],
    ids=["open-quote", "two-quotes", "before-the-id", "in-the-header", "sorted-with-header"],
)
def test_no_row_is_passed_over_in_silence(saved, reader, text, advice):
    with pytest.raises(Fatal, match=advice):
        reader(saved(text))


def cancelled(reason):
    return PLAIN.replace("Paid,", f"Cancelled,{reason}")


@pytest.mark.parametrize("marker", ["(null)", "[NULL]", "<null>", "Null", "\\N", "¤", "--"])
def test_null_marker_is_no_value(saved, marker):
    title = 'Null display is "--".\n'
    assert read(saved(title + cancelled(marker)))[0].facts[1].cancel_reason is None
    [bad] = read(saved(title + PLAIN.replace("RUB", marker)))
    assert bad.reason == "currency_id.missing"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("reason", ["Отказ клиента", "Я", "Договор №5 «ЖК»"])
def test_export_reads_the_same_in_each_encoding(saved, encoding, reason):
    [line] = read(saved(cancelled(reason).replace("1500.50", "1\xa0500.50"), encoding))
    assert (line.facts[1].cancel_reason, line.facts[1].amount) == (reason, Decimal("1500.50"))


@pytest.mark.parametrize("reason", ["Annulé", "€", "é²ü§ø¿", "取消", "a\xa0b", "Сделкa™"])  # noqa: RUF001
def test_utf8_is_never_taken_for_another_encoding(saved, reason):
    [line] = read(saved(cancelled(reason)))
    assert line.facts[1].cancel_reason == values.text(reason)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (cancelled("Annulé"), "cp1252"),
        (PLAIN.replace("RUB", "€"), "cp1252"),
        (cancelled("Отказ"), "cp866"),
    ],
)
def test_text_in_another_code_page_is_not_stored_garbled(saved, text, encoding):
    [bad] = read(saved(text, encoding))
    assert ".encoding: " in bad.reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("front", ["", "CreateTime:1772355601000\t", f"{ONE}\t"])
def test_events_are_told_from_the_export_by_their_content(saved, front, encoding):
    [line] = read(saved(f"{front}{created().value().decode()}\r\n", encoding))
    assert line.facts[0].amount == 100


def test_accrual_that_is_listed_twice_is_bad_the_second_time(saved):
    _, bad = read(saved(f"Title\n{PLAIN}\n{LINE}\n"))
    assert (bad.line, bad.reason) == (5, "this accrual is on line 3 too")


def test_joined_kcat_dumps_may_each_start_with_a_bom(saved):
    record = {"topic": "accruals", "offset": 0, "payload": created().value().decode()}
    lines = read(saved(f"\ufeff{json.dumps(record)}\n" * 2))
    assert [line.facts[0].amount for line in lines] == [100, 100]


@pytest.mark.parametrize(
    ("text", "encoding", "advice"),
    [
        (PLAIN, "utf-16-le", "CSV UTF-8"),
        ('Key,Value,Partition,Offset\nk,"{}",0,7\n', "utf-8", "interface's CSV.*kcat -C"),
        ('k:{"AccrualId":1}\n', "utf-8", "`kcat -K`.*kcat -C"),
        (PLAIN.replace("amount", "sum"), "utf-8", "the columns amount"),
        ("", "utf-8", "no header"),
        ("x" * 2**21, "utf-8", "longer than 1 MB"),
    ],
    ids=["utf-16-with-no-mark", "kafka-csv", "kcat-keys", "column", "empty", "one-long-line"],
)
def test_file_that_is_not_the_export_is_refused(saved, text, encoding, advice):
    with pytest.raises(Fatal, match=advice):
        read(saved(text, encoding))


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\n{TWO}",
        f"Timing is on.\n{ONE}\n{TWO}\nTime: 2.161 ms\n",
        f'\ufeff# ticket 7\r\n "{ONE.upper()}",\r\n\r\n{{{TWO}}}\r\n{ONE}\r\n',
        f" accrual_id\n------\n {ONE}\n {TWO}\n(2 rows)\n",
        f"Phantoms\nAgent;Accrual Id\n{AGENT};{ONE}\n{AGENT};{TWO}\n",
    ],
)
def test_ids_read_the_same_however_they_were_saved(saved, text):
    assert read_ids(saved(text)) == {ONE, TWO}


@pytest.mark.parametrize("text", [f"{ONE}\n{TWO[:-1]}\n", f"{ONE}\naccrual_id\n{TWO}\n"])
def test_no_line_of_an_id_list_is_dropped_in_silence(saved, text):
    with pytest.raises(Fatal, match="line 2:"):
        read_ids(saved(text))
