"""Parse XML without ever expanding an entity."""

from xml.parsers import expat


class _UsesEntity(Exception):
    pass


def parse_xml(parser: expat.XMLParserType, content: bytes) -> str:
    """Run the parser's handlers. Returns the problem, which completes a sentence about the file."""
    if not content.strip():
        return "is empty, which is not XML"
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        return f"is not valid XML on line {error.lineno} ({expat.ErrorString(error.code)})"
    except _UsesEntity:
        return f"has an XML entity on line {parser.CurrentLineNumber}, which is never expanded"
    except (ValueError, LookupError):
        return "declares an encoding on line 1 that Python's XML parser does not read"
    return ""


def _refuse(*_: object) -> None:
    raise _UsesEntity
