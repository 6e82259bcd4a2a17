"""A WSGI application with a ledger and some bare policies, all made on import."""

import json
import os
import threading

import dynucb


def new_policy(seed=None):
    return dynucb.Bandit(list("abcd"), explore=dynucb.EpsilonGreedy(1.0), seed=seed)


ledger = dynucb.Ledger(os.environ["APP_FOLDER"], lambda: new_policy(seed=0))
bare = {"unseeded": new_policy(), "seeded": new_policy(seed=0)}
bare["seeded"].save(path := f"{os.environ['APP_FOLDER']}.npz")
bare["loaded"] = dynucb.load(path, seed="random")
first_picks, lock = {}, threading.Lock()


def answer(method, argument):
    if method == "select":
        return ledger.select({"user": argument}).id
    if method == "reward":
        return ledger.reward(argument, 1.0)
    if method == "forget":
        return ledger.forget(argument)
    if method == "status":
        return ledger.status()
    if method == "teach":
        bare["unseeded"].update(bare["unseeded"].select({"age": 31}), 1.0)
        return bare["unseeded"].n_updates
    with lock:
        for name, policy in () if first_picks else (bare | {"ledger": ledger}).items():
            first_picks[name] = "".join(policy.select({"age": 31}).arm for _ in range(40))
    return first_picks


def application(request, start_response):
    method, _, argument = request["PATH_INFO"][1:].partition("/")
    body = json.dumps([os.getpid(), answer(method, argument)]).encode()
    start_response("200 OK", [("Content-Type", "application/json")])
    return [body]
