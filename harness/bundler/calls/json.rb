# frozen_string_literal: true

module TwinrunHarness
  module Calls
    # The forms of snapshots. The json gem would choose its version before Bundler does.
    module Json
      CUT = '{"$":"cut"}'
      LONGEST_TEXT = 8000
      ESCAPED = /["\\\x00-\x1f]/.freeze
      ESCAPES = [*0..31, 34, 92].to_h { |code| [code.chr, format("\\u%04x", code)] }.freeze

      class << self
        def quote(text)
          text = utf8(text)
          "\"#{ESCAPED.match?(text) ? text.gsub(ESCAPED, ESCAPES) : text}\""
        end

        def text(text)
          text = utf8(text)
          return quote(text) if text.size <= LONGEST_TEXT

          rest = digest(text.gsub(/(?<!\d)\d+(\.\d+){2,}/, ""))
          typed("text", map("start" => quote(text[0, LONGEST_TEXT]), "rest" => rest))
        end

        # The text's bytes as one number, by a prime.
        def digest(text)
          text.unpack1("H*").to_i(16) % 1_000_000_000_000_037
        end

        def number(number)
          number.abs < 1 << 63 ? number.to_s : typed("number", quote(number.to_s))
        end

        def typed(type, value)
          %({"$":"typed","type":"#{type}","value":#{value}})
        end

        def object(name, its_text)
          %({"$":"object","class":#{quote(name)},"fields":{}#{%(,"text":#{text(its_text)}) if its_text}})
        end

        def tagged(tag, entries)
          "{\"$\":\"#{tag}\",#{map(entries)[1..]}"
        end

        def list(items)
          "[#{items.join(",")}]"
        end

        def map(entries)
          "{#{entries.map { |key, value| "#{quote(key == "$" ? "$$" : key)}:#{value}" }.join(",")}}"
        end

        private

        # Bytes that are not UTF-8 stand as Latin-1.
        def utf8(text)
          return text if text.ascii_only? && text.instance_of?(String)

          copy = String.new(text).force_encoding(Encoding::UTF_8)
          copy.valid_encoding? ? copy : copy.unpack("C*").pack("U*")
        end
      end
    end
  end
end
