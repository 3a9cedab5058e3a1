defmodule Bench do
  @moduledoc "What the Elixir benchmarks share."
  import Bitwise

  def report([scale], rounds, run) do
    scale = List.to_integer(scale)
    results = Enum.map(randoms(scale * rounds, scale), run)
    IO.puts(:erlang.phash2(results, 1 <<< 32))
  end

  def randoms(count, seed) do
    seed
    |> Stream.iterate(&(&1 * 1_664_525 + 1_013_904_223 &&& 0xFFFFFFFF))
    |> Stream.drop(1)
    |> Stream.map(&bxor(&1, &1 >>> 16))
    |> Enum.take(count)
  end

  def pick(random, choices), do: Enum.at(choices, rem(random, length(choices)))
end
