from markov_ce.cli.app import app

app(prog_name="markov-ce")
