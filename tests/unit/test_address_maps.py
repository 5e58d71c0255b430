"""Address maps and sponsor maps, as spreadsheets, directories and mail servers write them."""

import pytest

from alerter.config.addressmap import load_map, read_map
from alerter.config.document import Invalid
from alerter.core.errors import Failure
from alerter.mail.addresses import AddressBook
from tests.support.site import FOLDER_MAIL

BOTH = {"rsmith": ["s@x.edu"], "bob": ["n@x.edu"]}
NAMES_FIRST = "Name,Username,Email\nBob Smith,rsmith,s@x.edu\nRoberta Ng,bob,n@x.edu\n"
TWO_LINES = "rsmith: s@x.edu\nbob: n@x.edu\n"
TABLES = [
    NAMES_FIRST,
    NAMES_FIRST.replace(",", ";"),
    NAMES_FIRST.replace(",", "\t"),
    NAMES_FIRST.replace(",", " | "),
    f"# {NAMES_FIRST}",
    f"\ufeffsep=,\r\nMail addresses, spring,\r\n\r\n{NAMES_FIRST},,\r\nTotal: 2,,\r\n",
    'E-mail,Full name,Login\ns@x.edu,"Smith, Bob",rsmith\nn@x.edu,"Ng,\nRoberta",BOB\n',
    "First name,Last name,NetID,Mail\nBob,Smith,rsmith,s@x.edu\nRoberta,Ng,bob,n@x.edu\n",
    "User,Login,Email\nBob Smith,rsmith,s@x.edu\nRoberta Ng,bob,n@x.edu\n",
    "Name,Account,Email\nBob Smith,rsmith,s@x.edu\nRoberta Ng,bob,n@x.edu\n",
    "Account,UID,User,Email\nlab,1,rsmith,s@x.edu\nlab,2,bob,n@x.edu\n",
    "Group User Email\nlab rsmith s@x.edu\nlab bob n@x.edu\n",
    "User,PI email,Email,Notes\nrsmith,p@x.edu,s@x.edu,\nbob,p@x.edu,n@x.edu,ask q@x.edu\n",
    "User,Email,PI,Notes\nrsmith,s@x.edu\ncarl,,p@x.edu\nbob,n@x.edu,p@x.edu\n",
    "Lab,User,Email\nRoom #3,rsmith,s@x.edu # moved, in May\n# a comment\nB,bob,n@x.edu\n",
    f"{NAMES_FIRST}Carl Doe,carl,\nDee Fox,dee,N/A\nEve Guest,,e@x.edu\nFay Ho,fay\n",
    "Name,Username,Email\nCarl Doe,carl,\nBob Smith,rsmith,s@x.edu\nbob: n@x.edu\n",
]
LINES = [
    f"mailer-daemon: postmaster\n{TWO_LINES}mail: root, adm\npostmaster: root\n",
    f'{TWO_LINES}a: "|/bin/log -t x@x.edu"\nb: /dev/null\nc: :include:/etc/list\nd: \\d\n',
    f"{TWO_LINES}carl:\nloop: loop\nstaff: ann,\n\tjoe\n",
    "rsmith:\n  - s@x.edu\nbob:\n- n@x.edu\n",
    "rsmith,s@x.edu\ncarl,\nbob,n@x.edu\n",
    "rsmith s@x.edu\ncarl\nbob n@x.edu\n",
]
READ_BY_THE_RELEASE = [
    "rsmith,Bob Smith,s@x.edu\nbob,Roberta Ng,n@x.edu\n",
    "rsmith,Bob,Smith,lab,s@x.edu\nBOB,Roberta,Ng,lab,n@x.edu\n",
    "rsmith Bob Smith <s@x.edu>\nbob (Roberta Ng): n@x.edu\n",
    "user,email\ns@x.edu,rsmith\nn@x.edu,bob\n",
    "s@x.edu: rsmith\nn@x.edu = bob\n",
    "user, email\nrsmith, s@x.edu, \nbob, n@x.edu, \n",
    "Addresses of our users\nrsmith Bob Smith s@x.edu\nbob Roberta n@x.edu\n",
    "s@x.edu,rsmith\nn@x.edu,bob\n",
    "Our user mail addresses\nrsmith s@x.edu\nBob n@x.edu\n",
    "users:\n  rsmith: s@x.edu\n  'Bob': [n@x.edu]\n",
    "- rsmith: Bob Smith <s@x.edu>\n- bob: mailto:n@x.edu\n",
    "Name,Account,Email\nrsmith,lab,s@x.edu\nbob,lab,n@x.edu\n",
    "Name,UID,Email\nrsmith,1001,s@x.edu\nbob,1002,n@x.edu\n",
    "Kennung;Kontakt\nrsmith;s@x.edu\nbob;n@x.edu\n",
    "User,Name,Email\nrsmith,Smith, Bob,s@x.edu\nbob,n@x.edu\n",
    "User,Email\nrsmith s@x.edu\nbob;n@x.edu\n",
    "# user, email\nrsmith: s@x.edu, # work\nbob = n@x.edu\n",
    "rsmith:x:1001:Bob Smith:s@x.edu\nbob:x:1002:Roberta Ng:n@x.edu\n",
]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "map").write_text(text)
        return tmp_path / "map"

    return save


@pytest.mark.parametrize("text", TABLES + LINES + READ_BY_THE_RELEASE)
def test_each_user_gets_their_own_address(saved, text):
    assert read_map(saved(text), "user") == BOTH


@pytest.mark.parametrize(
    "text",
    [
        "PI,Username,Account,Email\nAda L,ada,cryoem,a@x.edu,b@x.edu\n",
        "Sponsor,Project,PI email,Manager email\nAda L,cryoem,a@x.edu,b@x.edu\n",
        'Account,User email,Sponsor email\ncryoem,u@x.edu,"a@x.edu, b@x.edu"\n',
        "Cryoem,Lovelace,a@x.edu,b@x.edu\n",
        "cryoem: a@x.edu,\n    b@x.edu\n",
    ],
)
def test_a_sponsor_map_is_read_by_its_account(site, saved, text):
    site.configure(mail=FOLDER_MAIL | {"sponsors": saved(text).name})
    assert site.run("check").status == 0
    assert read_map(saved(text), "account") == {"cryoem": ["a@x.edu", "b@x.edu"]}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("Bob Smith,rsmith,s@x.edu\n", '1:1: which word of "Bob Smith rsmith" is the user'),
        ("bob smith,rsmith,s@x.edu\n", "1:1: which word"),
        ("Bob,Smith,s@x.edu\n", "1:1: which word"),
        ("Bob Smith <s@x.edu>\n", "1:1: which word"),
        ("Name,Email\nBob Smith,s@x.edu\n", "2:1: which word"),
        ("Name,Kennung,Email\nBob,rsmith,s@x.edu\n", "2:1: which word"),
        ("User,Login,Email\nbob,rsmith,s@x.edu\n", '1:1: each of "User" and "Login" could hold'),
        ("First name,Last name,Email\nbob,smith,s@x.edu\n", "1:1: no column is headed"),
        ("User,Office mail,Lab mail\nbob,a@x.edu,b@x.edu\n", "1:1: there are addresses under"),
        ("User,Manager email\nbob,a@x.edu\n", "1:1: there are addresses under"),
        (f"{NAMES_FIRST}Doe, Carl,cdoe,c@x.edu\n", "4:1: this row has 4 cells"),
        ("Name,User,Email\nSmith, Bob,rsmith,s@x.edu\n", "2:1: which word"),
        ('Name,User,Email\n"Bob,rsmith,s@x.edu\nNg,bob,n@x.edu\n', "2:1: not valid CSV"),
        ("Name,User,Email\nBob,rsmith,s@\n", '2:12: "s@" is no address'),
    ],
)
def test_check_refuses_a_map_that_is_ambiguous(site, saved, text, error):
    site.configure(mail=FOLDER_MAIL | {"map": saved(text).name})
    result = site.run("check")
    assert result.status == 2
    assert f"map:{error}" in result.err


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (f"{NAMES_FIRST}Carl Doe,carl,\n", "4:1: the map gives no address for carl"),
        ("", "1:1: the map is empty"),
        ("bob,lab,n@x.edu\n", '1:1: "bob" is taken for the user, and not "lab"'),
        ("User,Email,PI\nbob,n@x.edu,p@x.edu\n", '1:1: the addresses under "PI" are not used'),
    ],
)
def test_check_warns_of_what_it_leaves_out_or_assumes(site, saved, text, warning):
    site.configure(mail=FOLDER_MAIL | {"map": saved(text).name})
    result = site.run("check")
    assert result.status == 0
    assert f"map:{warning}" in result.err


def test_an_alias_gets_the_address_that_its_chain_ends_in(saved):
    found = load_map(saved("bob: rng\nrng: roberta\nroberta: n@x.edu\n"), "user")
    assert found.addresses["bob"] == ["n@x.edu"]
    assert found.warnings == []


def test_a_bad_edit_holds_only_the_mail_of_the_user_on_that_line(site, saved):
    site.configure(mail=FOLDER_MAIL | {"map": saved(TWO_LINES).name})
    book = AddressBook(site.config.mail)
    saved("rsmith: s@x.edu\nbob: n@\n")
    assert book.owner("rsmith") == ["s@x.edu"]
    assert book.owner("carl") == ["carl@example.edu"]
    with pytest.raises(Failure, match="map:2:6"):
        book.owner("bob")


def test_a_file_with_no_entry_is_refused(saved):
    with pytest.raises(Invalid, match="no line holds an address"):
        read_map(saved("some words\nmore words\n"), "user")


def test_the_warning_goes_to_the_owner_and_a_blank_address_stops_nobody(story, saved):
    story.mail_settings(map=saved(f"{NAMES_FIRST}Carl Doe,carl,\n").name)
    story.site.rule("max(gpu.util) < 1% over 30m")
    story.start(gpu="0%", user="bob")
    story.start(gpu="0%", user="carl")
    story.run("40m")
    assert sorted(story.relay.recipients) == ["carl@example.edu", "n@x.edu"]
