defmodule :elixir_strings do
  @moduledoc "String, URI, Base and Date: parsing and rewriting request lines."
  import Bench

  def main(args), do: report(args, 40, &run/1)

  defp run(seed), do: :erlang.phash2(for random <- randoms(200, seed), do: rewrite(line(random)))

  defp line(random) do
    words = ~w(Alpha bravo naïve Ärger invoice total SHIPPING pending привет)
    title = Enum.map_join(randoms(5, random), " ", &pick(&1, words))
    date = Date.add(~D[2020-01-01], rem(random, 2000))
    query = URI.encode_query(q: title, page: rem(random, 40))
    "#{date} | #{rem(random, 600)} | /search?#{query} |  #{title} \n"
  end

  defp rewrite(line) do
    [date, status, "/search?" <> query, title] =
      line |> String.split("|") |> Enum.map(&String.trim/1)

    %{"page" => page, "q" => ^title} = URI.decode_query(query)
    slug = title |> String.downcase() |> String.replace(" ", "-") |> String.slice(0, 24)
    heading = title |> String.split() |> Enum.map_join(" ", &String.capitalize/1)

    {date |> Date.from_iso8601!() |> Date.day_of_week(), String.to_integer(status),
     String.pad_leading(page, 4, "0") <> Base.url_encode64(slug), String.length(heading),
     String.reverse(slug), String.contains?(heading, ["Total", "Invoice"])}
  end
end
