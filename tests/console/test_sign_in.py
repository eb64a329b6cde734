from uuid import uuid4

from tests.console.site import TOKENS, Visitor, launch

ANN = TOKENS["Ann Lee"]


def test_a_right_token_works_from_an_older_tab_and_when_it_is_sent_twice(site):
    ann = site.visitor()
    first, second = ann.get("/sign-in"), ann.get("/sign-in")
    for tab in second, second, first:
        assert "<b>Ann Lee</b>" in ann.submit(tab, token=ANN).text


def test_signing_out_from_an_older_tab_signs_out(site):
    ann = site.visitor("Ann Lee")
    older = ann.form(ann.get("/history"))
    ann.post("/sign-out", data=older)
    ann.submit(ann.get("/sign-in"), token=ANN)

    assert ann.post("/sign-out", data=older).url.path == "/sign-in"
    assert ann.get("/").url.path == "/sign-in"
    assert "nothing was done" in ann.post("/cases/1", data=older | {"action": "drop"}).text


def test_a_form_from_another_site_is_refused_even_with_the_cookies_value(site):
    ann = site.visitor("Ann Lee")
    form = ann.form(ann.get("/history"))
    for sender in "cross-site", "same-site":
        answer = ann.post("/sign-out", data=form, headers={"Sec-Fetch-Site": sender})
        assert answer.status_code == 403
    assert ann.get("/").url.path == "/"


def test_a_sign_in_ends_with_its_time(site):
    ann = site.visitor("Ann Lee")
    with site.database.connect() as connection:
        connection.execute("UPDATE rewards.agent_performance_sign_ins SET expires_at = now()")
    assert ann.get("/").url.path == "/sign-in"


def test_another_console_knows_a_sign_in_unless_its_token_was_replaced(site, tmp_path):
    ann, bob, late = site.visitor("Ann Lee"), site.visitor("Bob"), site.visitor()
    form = late.form(late.get("/sign-in")) | {"token": ANN}
    (tmp_path / "tokens").write_text(f"reader Ann Lee {ANN}\nreviewer Bob {uuid4().hex}\n")
    console, url = launch(site.deployment, console_tokens=tmp_path / "tokens")

    assert "<b>Ann Lee</b> reader" in ann.get(url).text
    assert bob.get(url).url.path == "/sign-in"
    with Visitor(url, cookies=late.cookies) as moved:
        assert moved.post("/sign-in", data=form).url.path == "/"
    console.stop()
