"""Random choices for the tests that take the `dice` fixture."""


def subset(dice, items, chance=0.5):
    return [item for item in items if dice.random() < chance]
