"""A notebook widget that shows one distribution in several forms, and sets evidence on all of them with a click."""
