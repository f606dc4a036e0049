name: promises
_target_: randstab.promises
takes: raw
threshold: null    # the risk at which the event is predicted; null is a rare event's share
calibrate: false   # gives a classifier risks
delta: 0.05        # the chance that each limit may fail
independent: true  # false if the rows depend on each other
seed: ${seed}
