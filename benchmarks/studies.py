"""Runs one study of a benchmark from the command line."""

import argparse


def run(*studies):
    named = {study.__name__: study for study in studies}
    summary = "\n".join(f"{name}: {study.__doc__}" for name, study in named.items())
    parser = argparse.ArgumentParser(
        description=summary, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=named)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    named[arguments.study](*arguments.options)
