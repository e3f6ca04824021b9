"""The shared style of the figures."""

from xml.etree import ElementTree

from cnnrepro.report.rendering import theme


def test_label_is_an_escaped_text_element():
    label = '<script>R&D "$x$"</script>'
    with theme.create_panel("") as panel:
        panel.axes.set_xlabel(label)
    assert label in [text.text for text in ElementTree.fromstring(panel.svg).iterfind(".//{*}text")]
