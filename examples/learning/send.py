"""Send commands and CSV files to a board's console, and print its replies.

python send.py PORT '!learn 3' knocks.csv '!save'
"""

import sys
from pathlib import Path

import serial

with serial.Serial(sys.argv[1], 115200, timeout=10) as port:
    port.read_until(b"values a line\r\n")  # opening the port resets an Uno
    for item in sys.argv[2:]:
        for line in [item] if item.startswith("!") else Path(item).read_text().splitlines()[1:]:
            # The board answers & after the line, so its receive buffer cannot overflow.
            port.write(f"{line}\n&".encode())
            reply = port.read_until(b"&\r\n").decode()
            if not reply.endswith("&\r\n"):
                sys.exit(f"The board did not answer {line!r} within 10 seconds.")
            print(reply.removesuffix("&\r\n").replace("\r", ""), end="")
