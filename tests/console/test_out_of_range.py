def test_accept_lets_an_event_through_that_is_out_of_range(site, deal):
    late = deal.but(completed_at="2099-01-01T00:00:00Z")
    site.launch_corrector()
    case, ann = site.case(site.spoil(late)), site.visitor("Ann Lee")
    page = ann.get(f"/cases/{case.id}")
    assert "as it is, although the deal was completed more than a year after" in page.text
    assert site.deployment.row(late) is None

    assert "The ledger has the fact" in ann.submit(ann.submit(page, action="accept")).text
    assert site.deployment.row(late).accrued == late.amount
