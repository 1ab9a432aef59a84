"""The server's protocol, for tests that stand between it and a client."""


def read_message(stream):
    """One RESP2 message: its bytes, and its value."""
    line = stream.readline()
    if not line:
        raise EOFError
    if line[:1] not in b"*$" or int(line[1:]) < 0:
        return line, line[1:-2]
    if line[:1] == b"$":
        body = stream.read(int(line[1:]) + 2)
        return line + body, body[:-2]
    parts = [read_message(stream) for _ in range(int(line[1:]))]
    return line + b"".join(raw for raw, _ in parts), [value for _, value in parts]
