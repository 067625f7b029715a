from .decisions.choices import Max as Max, Utility as Utility
from .sequences.templates import Previous as Previous
