"""Steers inputs towards the changed code, by what the conditions on the way compare.

A side answers two operations from an instrumented copy of its code:

feel       A digest of the outcome, whether the call was accepted, how many steps it took, and its features. A feature
           is `site * DETAILS + detail`: a branch that ran, or how near a comparison came. A site's number ends in two
           bits for its rank.
compared   The comparisons that the call made, as `[site, kind, seen, wanted]`. `hints.py` lists the kinds.

Atheris mutates bytes and not calls, CrossHair's solver goes by the clock, and Hypothesis gets no feedback from
conditions. None of them serves JavaScript too.
"""

DETAILS = 4096
#: Ranks: in changed code, on a way to it, and elsewhere.
CHANGED, LEADING, ASIDE = range(3)
RANKS = 4
