from inspector.frontend.caching import cached_by_text


def test_old_versions_of_a_long_text_give_way_to_what_is_still_used():
    asked = []

    @cached_by_text(100_000)
    def read(text):
        asked.append(text[0])
        return len(text)

    for version in "abca":
        assert (read("header"), read(version * 40_000)) == (6, 40_000)
    assert "".join(asked) == "habca"


def test_a_text_over_the_limit_is_still_read_once():
    read = cached_by_text(10)(lambda text: [text])
    assert read("x" * 100) is read("x" * 100)
