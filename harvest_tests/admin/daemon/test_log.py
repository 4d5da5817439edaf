from harvest_assets.pipeline.unattended import MAX_BYTES, log_lines, log_path, trim_log


def test_the_log_stays_bounded_and_keeps_its_newest_whole_lines(box):
    with log_path(box.home).open("ab", buffering=0) as held_open:
        held_open.write(b"".join(b"line %d\n" % number for number in range(200_000)))
        trim_log(box.home)
        held_open.write(b"after \x1b[2J\xff\n")
    lines = log_path(box.home).read_bytes().splitlines()
    assert MAX_BYTES // 4 < log_path(box.home).stat().st_size < MAX_BYTES and lines[0].startswith(b"line ")
    assert box.harvest("daemon", "logs", "-n", 2).stdout == "line 199999\nafter \ufffd[2J\ufffd\n"


def test_following_yields_what_is_appended(box):
    log_path(box.home).write_text("first\n")
    lines = log_lines(box.home, 10, follow=True)
    assert next(lines) == "first\n"
    with log_path(box.home).open("a") as log:
        log.write("second\n")
    assert next(lines) == "second\n"
    lines.close()
