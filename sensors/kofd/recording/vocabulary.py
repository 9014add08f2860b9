"""The names that people give to columns that are not sensors. All are matched to `words(name)`."""

import re

_TIME = "time|date|datetime|timestamp|stamp|epoch|datum|zeit|uhrzeit|zeitstempel|heure|fecha|hora"
_THING = "sensor|station|device|node|mote|channel|site|logger|meter|probe|buoy|detector|tag|entity"

TIME_WORD = re.compile(rf"(?<![a-z])({_TIME})(?![a-z])", re.IGNORECASE)
TIME = re.compile(
    rf"((unix|utc|gmt|local|elapsed|sample|event|log|obs|measurement) ?)?({_TIME}|ts|elapsed)"
    rf"( ?({_TIME}|unix|utc|gmt|local|s|sec|secs|seconds|ms|us|ns|min|h))*"
    r"|(created|recorded|received|measured) at|millis|t (s|ms)|unix|yyyymmdd(hh(mm)?)?"
)
# A first column under one of these holds times if it moves in even steps. T is also a temperature.
MAYBE_TIME = re.compile(r"(ts?|secs?|seconds|minutes|hours|temps|ti?empo|tijd)( (s|ms|min|h))?")
# Numbers that rise under this are time with no date, however large. Others are a share of time.
UPTIME = re.compile(r"uptime( (s|secs?|seconds|ms|us|min|h))?")
# Whole numbers under these, beside a time, only say it again.
CALENDAR = re.compile(r"weekday|doy|day of (week|year)")
# So do those under these, if the time shows them. Day is also a tariff, or a total of rain.
MAYBE_CALENDAR = re.compile(r"year|month|day|hour|minute|second")
TIME_PARTS = {
    "year": re.compile(r"year|yyyy|yy|yr|jahr|année|annee|año"),
    "month": re.compile(r"month|mm|mo|mon|monat|mois|mes"),
    "day": re.compile(r"day|dd|dy|tag|jour|día|dia"),
    "day of year": re.compile(r"doy|jday|yday|day of year|julian day"),
    "hour": re.compile(r"hour|hh|hr|stunde|heure|hora"),
    "minute": re.compile(r"minute|min|mm|mm 2|mn|mi"),
    "second": re.compile(r"second|sec|ss"),
}

# Whole numbers under these names count rows.
COUNTER = re.compile(
    r"record|recnbr|step|index( level 0)?|seq|sequence|unnamed 0|entry id"
    r"|(row|record) (no|number|id)"
)
# So do those under these in the first column, if they go up in ones. NO is also a gas.
MAYBE_COUNTER = re.compile(r"|id|no|nr|n|i|t|k|idx|row|line|sample|scan|day|hour|year")
# Whole numbers or text under these names say whose reading a row holds.
IDENTIFIER = re.compile(
    rf"({_THING})( ?(id|no|nr|num|number|name|code))?|(.* )?id|numer sta|stn|wban|serial( .*)?"
)
# So does text under these.
SENSOR_NAME = re.compile(
    r"name|field|measurement|variable|parameter|metric|quantity|series|key|topic|location|room|host"
)
UNIT_COLUMN = re.compile(r"units?|uom|unit of measurement")
VALUE = re.compile(r"values?|val|reading|state|measurement|result|wert|valeur")
LATITUDE = re.compile(r"lat|latitude?|breite|breitengrad")
LONGITUDE = re.compile(r"lon|lng|long|longitude?|längengrad")
PLACE = re.compile(rf"{LATITUDE.pattern}|{LONGITUDE.pattern}|alt|altitude|elev|elevation")


def words(name: str) -> str:
    """
    >>> words("deviceID"), words("_time"), words("Time (UTC)")
    ('device id', 'time', 'time utc')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
