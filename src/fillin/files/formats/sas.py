"""SAS data sets and transport files, which are only read."""

import io
import re
from typing import Any

import pyreadstat

from fillin.files.formats.labelled import Labelled
from fillin.files.formats.variables import Clock


class Sas(Labelled):
    """A .sas7bdat or .xpt file. Its value labels are in a catalogue of their own, and not read."""

    program = "SAS"
    clocks = (
        Clock(
            "1960",
            86400,
            "DATE|DAY|DOWNAME|JUL(IAN|DAY)|(WEEK|WORD)DAT[EX]|WEEK(DAY|[UVW])|MON(TH|NAME|YY)"
            "|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|QTRR?|YEAR|NLDATE[A-Z]*"
            "|(E|B|IS)8601DA",
        ),
        Clock(
            "1960",
            1,
            "DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*"
            "|(E|B|IS)8601(D[NTXZ]|LX)",
        ),
        Clock(None, 1, "TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(E|B|IS)8601(T[MXZ]|LZ)"),
    )

    def read(self, stream: io.BytesIO, **options: Any) -> tuple[Any, Any]:
        if not self.content.startswith(b"HEADER"):
            return pyreadstat.read_sas7bdat(stream, **options)
        if self.content.count(b"HEADER RECORD*******MEMB") > 1:
            raise ValueError("it holds several data sets. Export one at a time")
        return pyreadstat.read_xport(stream, **options)

    def is_whole(self) -> bool:
        """Check that a transport file's rows are whole, and blanks fill its last 80 bytes.

        Version 8 may count its rows. Without that, a cut after both a row and 80 bytes goes unseen.
        """
        if not self.content.startswith(b"HEADER"):
            return True
        if not (header := re.search(rb"HEADER RECORD\*{7}OBS.{25}(.{15}).{17}", self.content)):
            return False
        width = sum(self.about.variable_storage_width.values())
        n_rows, rest = divmod(len(self.content) - header.end(), width)
        padding = self.content[len(self.content) - rest :]
        is_padded = len(self.content) % 80 == 0 and rest < 80 and not padding.strip(b" \0")
        return is_padded and not (header[1].strip().isdigit() and n_rows < int(header[1]))
