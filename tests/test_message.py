import json
import pickle

from preflight.message import FilePath, Foreign, Message, Option, joined

MESSAGE = Message(
    "The same picture as ",
    FilePath("St. Mary --size 5.jpg"),
    " (",
    Foreign("Try again"),
    ").",
    remedy=["Pass ", Option("warn", "garbled"), "."],
)


def test_the_remedy_stands_apart_whatever_the_names_hold():
    assert MESSAGE.seen(keywords=True) == "The same picture as St. Mary --size 5.jpg (Try again)."
    assert MESSAGE.advice() == "Pass --warn garbled."
    assert MESSAGE.advice(keywords=True) == 'Pass warn="garbled".'
    assert str(MESSAGE) == f"{MESSAGE.seen()} {MESSAGE.advice()}"


def test_a_message_inside_another_keeps_its_remedy():
    outer = Message("In a.zip: ", MESSAGE, " It goes.")
    assert outer.seen().endswith("(Try again). It goes.")
    assert outer.remedy == MESSAGE.remedy
    assert Message(MESSAGE, remedy="Look.").advice() == "Look."


def test_options_side_by_side_are_the_arguments_of_one_run():
    options = [Option("image", "a b"), Option("image", "c"), Option("scale", 4)]
    message = Message(*options, Option("git", True), Option("cache", False))
    assert str(message) == "--image 'a b' --image c --scale 4 --git --no-cache"
    assert message.text(keywords=True) == 'image=["a b", "c"], scale=4, git=True, cache=False'
    assert joined(" or ", [Option("mask"), Option("min_size")]).text() == "--mask or --min-size"


def test_it_survives_the_cache_and_a_worker():
    assert Message.unpack(json.loads(json.dumps(MESSAGE.pack()))) == MESSAGE
    assert pickle.loads(pickle.dumps(MESSAGE)) in {MESSAGE}
