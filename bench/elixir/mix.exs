defmodule Bench.MixProject do
  use Mix.Project

  def project, do: [app: :bench, version: "0.1.0"]
end
