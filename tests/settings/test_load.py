import pytest

from siftline import UsageError
from siftline.settings.load import load_settings


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "siftline.toml").write_text(text, encoding=encoding)
        return str(tmp_path / "siftline.toml")

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    monkeypatch.setenv("SIFTLINE_K", "4")
    monkeypatch.setenv("SIFTLINE_SEED", "4")
    settings = load_settings(config("k = 3\nseed = 3\nmin_lead = 3"), {"k": "5"})
    assert (settings.k, settings.seed, settings.min_lead, settings.ties) == (5, 4, 3, "nearest")
    assert settings.model_options().model_fields_set == {"k", "seed", "min_lead"}


def test_a_file_saved_by_notepad_is_read(config):
    assert load_settings(config('Text-Column = "größe"\r\n', "utf-8-sig")).text_column == "größe"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_confidense = 1", "unknown setting 'min_confidense'. Did you mean 'min_confidence'"),
        ("[kafka]\nbrokers = 'a'", "top level"),
        ("k = 0", "siftline.toml, k: should be greater than or equal to 1"),
        ("k = 1\nknn = fast", "line 2"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(config, text, message):
    with pytest.raises(UsageError, match=message):
        load_settings(config(text))


def test_a_misspelt_variable_suggests_the_right_one(monkeypatch):
    monkeypatch.setenv("SIFTLINE_BROKER", "localhost:9092")
    with pytest.raises(UsageError, match="Did you mean SIFTLINE_BROKERS"):
        load_settings()


def test_the_variables_of_a_kubernetes_service_are_not_settings(monkeypatch, caplog):
    monkeypatch.setenv("SIFTLINE_METRICS_PORT", "tcp://10.0.0.1:9464")
    monkeypatch.setenv("SIFTLINE_METRICS_SERVICE_HOST", "10.0.0.1")
    monkeypatch.setenv("SIFTLINE_PORT_9464_TCP_PROTO", "tcp")
    assert load_settings().metrics_port == 9464
    assert not caplog.records


@pytest.mark.parametrize(
    "given", ["subject, data.body", '["subject", "data.body"]', ["subject", "data.body"]]
)
def test_a_list_may_be_repeated_joined_or_json(given):
    assert load_settings(None, {"text_fields": given}).text_fields == ["subject", "data.body"]


def test_an_error_never_repeats_a_value_that_may_be_secret(config):
    for source in [(config("sasl_password = ['hunter2']"), {}), (None, {"client_properties": ["hunter2"]})]:
        with pytest.raises(UsageError) as refusal:
            load_settings(*source)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["min_lead = 1\nmin-lead = 2", "input = 'a'\nINPUT = 'b'", "text_fields = 'a'\nText-Fields = 'b'"]
)
def test_two_spellings_of_one_key_are_both_named(config, text):
    first, second = (line.split()[0] for line in text.splitlines())
    with pytest.raises(UsageError, match=f"set twice: .*{first} and .*{second}"):
        load_settings(config(text))


@pytest.mark.parametrize("name", ["input", "sasl_password", "config"])
def test_two_letter_cases_of_one_variable_are_both_named(monkeypatch, name):
    monkeypatch.setenv(f"SIFTLINE_{name.upper()}", "hunter2")
    monkeypatch.setenv(f"SIFTLINE_{name}", "hunter3")
    with pytest.raises(UsageError, match=f"SIFTLINE_{name.upper()} and by SIFTLINE_{name}") as refusal:
        load_settings()
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("given", [["linger.ms=1", "linger.ms=2"], '{"linger.ms": 1, "linger.ms": 2}'])
def test_an_entry_of_a_table_is_given_once(given):
    with pytest.raises(UsageError, match=r"^--client-properties: 'linger\.ms' is given twice"):
        load_settings(None, {"client_properties": given})
